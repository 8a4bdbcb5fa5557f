package blobs

// Close empties the caches, and ends their goroutines.
func (h *Handler) Close() {
	h.values.Close()
	h.kinds.Close()
}
