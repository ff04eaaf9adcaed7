"""Principal components: of the rows, in a kernel's feature space, and from distances."""
