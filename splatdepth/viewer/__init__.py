"""A web page, served to this machine alone, that shows a scene."""
