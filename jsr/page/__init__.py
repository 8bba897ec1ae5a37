"""`jsr serve`: a page in the browser over what the commands call."""
