//! Tensors, devices and the autograd tape.
