"""What a table's file imports. `jsr.training` runs the table."""
