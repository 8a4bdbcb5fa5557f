package bucket

func (s *Store) SetPageSize(n int) { s.pageSize = n }
