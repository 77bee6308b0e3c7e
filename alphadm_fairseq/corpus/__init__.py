"""Text on its way to becoming fairseq data."""
