//! Model definitions, loading and saving.
