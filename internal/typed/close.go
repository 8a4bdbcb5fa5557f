package typed

// Close ends the goroutine that expires the warnings already given.
func (r *Registry) Close() { r.warnings.Close() }
