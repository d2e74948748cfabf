//! Reference and tuned compute kernels.
