"""The options that the planet commands share."""

from typing import Annotated, Literal

import typer

Judge = Annotated[
    Literal["neural", "cnn", "fap"],
    typer.Option(help="What decides: our network, the thesis's, or the false-alarm probability."),
]
MinPeriod = Annotated[float, typer.Option(metavar="DAYS", help="The shortest period to search.")]
Known = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PERIOD[,TRANSIT_TIME]", help="Fit this transiting planet first. Repeatable."
    ),
]
StellarMass = Annotated[
    float | None, typer.Option(metavar="SUNS", help="The star's mass, for m sin i.")
]
MaxFap = Annotated[
    float | None,
    typer.Option(metavar="FAP", help="The threshold of --judge fap.  [default: 0.001]"),
]
Combine = Annotated[
    bool, typer.Option("--combine", help="Treat the files as one star's instruments.")
]
RvUnit = Annotated[
    str | None,
    typer.Option(metavar="UNIT", help="m/s, km/s or cm/s, if the file does not show it."),
]
TimeOffset = Annotated[
    float | None, typer.Option(metavar="DAYS", help="Add this to the times to make Julian dates.")
]
Columns = Annotated[
    str | None,
    typer.Option(metavar="TIME,RV,ERROR", help="Columns by name or number, or as ROLE=COLUMN,..."),
]
