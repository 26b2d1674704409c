"""What a search could have missed: injections, and the completeness that they measure."""
