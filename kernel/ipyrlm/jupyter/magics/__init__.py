"""`%%rlm` and `%rlm`: reading them, running them and completing them."""
