package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"sidesign/internal/app"
	"sidesign/internal/clients"
)

func (c *command) client(ctx context.Context) error {
	if err := c.parse(2); err != nil {
		return err
	}
	action, name := c.flags.Arg(0), c.flags.Arg(1)
	if named := c.flags.NArg() == 2; (action != "add" && action != "remove" || !named) && (action != "list" || named) {
		return usagef("client needs add NAME, remove NAME or list")
	}
	s, err := c.load(func(s *app.Settings) error {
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
		token, err := clients.Add(ctx, s.ClientsFile, name)
		if err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "Added %s. Its token is shown only this once:\n", name)
		_, err = fmt.Println(token)
		return err
	case "remove":
		return clients.Remove(ctx, s.ClientsFile, name)
	default:
		file, err := clients.Read(s.ClientsFile)
		if err != nil {
			return err
		}
		for _, name := range file.Names() {
			fmt.Println(name)
		}
		return nil
	}
}
