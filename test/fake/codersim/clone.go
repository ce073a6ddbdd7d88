package codersim

// Clone returns another Coder that runs on a copy of this one's database, as a staging copy or a restored backup
// does. It has the same deployment ID, licence, users, tokens and keys, and no gateways or faults. From then on the
// two share nothing. Give it a Seed of its own, or it makes IDs that this one has made already.
func (s *Server) Clone(options Options) *Server {
	clone := New(options)
	s.lock()
	defer s.unlock()
	clone.deploymentID, clone.licensed = s.deploymentID, s.licensed
	for name, user := range s.users {
		clone.users[name] = new(*user)
	}
	for _, token := range s.tokens {
		clone.tokens = append(clone.tokens, new(*token))
	}
	for _, key := range s.allKeys() {
		clone.storeKey(key)
	}
	return clone
}
