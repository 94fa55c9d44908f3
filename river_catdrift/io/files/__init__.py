"""Files of every supported kind, as streams of batches."""
