ctypedef Py_ssize_t intp


cdef struct Span:  # a borrowed list of indices
    const intp* at
    intp size


cdef inline Span piece(Span whole, intp number, intp length) noexcept nogil:
    """The piece with this number, when whole is cut into pieces of this length."""
    return Span(whole.at + number * length, min(length, whole.size - number * length))


cdef inline intp n_pieces(intp size, intp length) noexcept nogil:
    return (size + length - 1) // length
