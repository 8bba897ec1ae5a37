"""The papers' tables, run again: every arm is trained and scored for each seed."""
