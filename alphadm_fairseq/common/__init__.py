"""What any program needs. Nothing here knows of translation."""
