"""What every job shares: errors, inputs, the batch runner, result tables and the report frame."""
