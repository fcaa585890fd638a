"""Figures and the HTML page, from the files in a result folder alone."""
