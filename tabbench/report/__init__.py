"""Stored, reference and published results, turned into tables, figures and one page. Runs no model."""
