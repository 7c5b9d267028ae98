package clusterwide

// Plugins returns the checksum of each sandboxed plugin's module, by its name. The modules themselves are too large for the ledger.
func (s *Service) Plugins() map[string]string {
	checksums := map[string]string{}
	for about, e := range s.ledger.Load().entries {
		if about.kind == pluginKind && !e.deleted {
			checksums[e.name] = e.value
		}
	}
	return checksums
}

// SetPlugin saves a plugin's checksum, or its deletion if that is empty, and begins to spread it.
func (s *Service) SetPlugin(name, checksum string) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	version := s.ledger.Load().nextVersion()
	news, err := s.adopt([]entry{{subject: subject{pluginKind, name}, version: version, deleted: checksum == "", value: checksum}})
	if err != nil || s.Cluster.View().Alone() {
		return err
	}
	s.send("", news)
	return s.Tell(s.ledger.Load().digest)
}
