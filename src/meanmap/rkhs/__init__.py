"""Functions and operators in a kernel's space: embeddings, covariance, COCO and spectra."""
