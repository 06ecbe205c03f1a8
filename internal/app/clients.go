package app

import "sidesign/internal/clients"

// openClients reads the clients file, now and whenever it changes.
func (a *App) openClients() error {
	s := &a.settings
	if s.ClientsFile == "" {
		return nil
	}
	a.clients = new(clients.Registry)
	return a.files.Add("clients", func() error {
		file, err := clients.Read(s.ClientsFile)
		if err != nil {
			return err
		}
		if len(file.Names()) == 0 {
			s.Log.Warn("the clients file admits nobody; add a client with `sidesign client add NAME`")
		}
		a.clients.Use(file)
		return nil
	}, s.ClientsFile)
}
