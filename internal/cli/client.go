package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"sidesign/internal/fleet"
)

func (c *command) client(ctx context.Context) error {
	if err := c.parse(2); err != nil {
		return err
	}
	action, name := c.flags.Arg(0), c.flags.Arg(1)
	if named := c.flags.NArg() == 2; (action != "add" && action != "remove" || !named) && (action != "list" || named) {
		return usagef("client needs add NAME, remove NAME or list")
	}
	s, err := load(func(s *settings) error {
		if s.ClientsFile == "" {
			return errors.New("SIDESIGN_CLIENTS_FILE: is not set; name the file to keep the clients in")
		}
		return nil
	})
	if err != nil {
		return err
	}

	switch action {
	case "add":
		token, err := fleet.AddClient(ctx, s.ClientsFile, name)
		if err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "Added %s. Its token is shown only this once:\n", name)
		_, err = fmt.Println(token)
		return err
	case "remove":
		return fleet.RemoveClient(ctx, s.ClientsFile, name)
	default:
		clients, err := readClients(s.ClientsFile)
		if err != nil {
			return err
		}
		for _, name := range clients.Names() {
			fmt.Println(name)
		}
		return nil
	}
}

func readClients(path string) (*fleet.Clients, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the clients file: %w; `sidesign client add NAME` creates it", err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the clients file: %w; it holds only hashes, so it may have mode 0644", err)
	}
	clients, err := fleet.ParseClients(data)
	if err != nil {
		return nil, fmt.Errorf("cannot use the clients file %s: %w", path, err)
	}
	return clients, nil
}
