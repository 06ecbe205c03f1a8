package cli

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"sidesign/internal/achromat/quota"
	"sidesign/internal/app"
	"sidesign/internal/clients"
	"sidesign/internal/service"
)

func (c *command) client(ctx context.Context) error {
	if err := c.parse(-1); err != nil {
		return err
	}
	args := c.flags.Args()
	if slices.Contains(args, "--help") || slices.Contains(args, "-h") {
		return flag.ErrHelp
	}
	var run func(s *app.Settings) error
	switch action, name := c.flags.Arg(0), c.flags.Arg(1); {
	case action == "add" && len(args) >= 2:
		run = func(s *app.Settings) error { return addClient(ctx, s.ClientsFile, name, args[2:]) }
	case action == "set" && len(args) >= 3:
		run = func(s *app.Settings) error { return clients.Set(ctx, s.ClientsFile, name, args[2:]...) }
	case action == "remove" && len(args) == 2:
		run = func(s *app.Settings) error { return clients.Remove(ctx, s.ClientsFile, name) }
	case action == "remove" && len(args) == 3 && strings.Contains(args[2], ":"):
		run = func(s *app.Settings) error { return clients.RemoveProof(ctx, s.ClientsFile, name, args[2]) }
	case action == "list" && len(args) == 1:
		run = listClients
	case action == "check" && len(args) == 1:
		run = checkClients
	default:
		return usagef("client needs add NAME, remove NAME or list, or else check, set NAME OPTION=VALUE or remove NAME sha256:START")
	}
	s, err := c.load(func(s *app.Settings) error {
		if s.ClientsFile == "" {
			return errors.New("SIDESIGN_CLIENTS_FILE: is not set; name the file to keep the clients in")
		}
		if args[0] == "add" { // It creates the file.
			return nil
		}
		return s.CheckClientsFile()
	})
	if err != nil {
		return err
	}
	return run(&s)
}

// addClient takes what follows the name: perhaps what the client is known by, and then options.
func addClient(ctx context.Context, path, name string, args []string) error {
	add, added := clients.Add, "Added "+name+". Its token is"
	if len(args) > 0 {
		switch first := args[0]; {
		case first == "token":
			add, added, args = clients.AddToken, "Added a token for "+name+". It is", args[1:]
		case strings.Contains(first, ":"):
			proof, err := clients.ParseProof(first)
			if err != nil {
				return usagef("client add: %v", err)
			}
			return clients.AddProof(ctx, path, name, proof, args[1:]...)
		case !strings.Contains(first, "="):
			return usagef("client add: unexpected argument; after the name comes token, oidc:SUBJECT, tls:NAME or OPTION=VALUE")
		}
	}
	token, err := add(ctx, path, name, args...)
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, added, "shown only this once:")
	_, err = fmt.Println(token)
	return err
}

func listClients(s *app.Settings) error {
	file, err := clients.Read(s.ClientsFile)
	if err != nil {
		return err
	}
	for _, name := range file.Names() {
		fmt.Println(name)
	}
	return nil
}

// checkClients prints the rules and shares that a signer with these settings would apply.
func checkClients(s *app.Settings) error {
	file, err := clients.Read(s.ClientsFile)
	if err != nil {
		return err
	}
	for _, warning := range s.ClientsWarnings(file) {
		fmt.Fprintln(os.Stderr, "sidesign: warning:", warning)
	}
	recalls, calibrations := quota.Shares(file, service.Recall, s.RecallLimit), quota.Shares(file, service.Calibrate, s.CalibrateLimit)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CLIENT\tALLOW\tDOMAINS\tWEIGHT\tMAX\tRECALLS\tCALIBRATIONS\tKNOWN BY")
	for i, name := range file.Names() {
		rules := file.Rules(name)
		var proofs []string
		for _, proof := range file.Proofs(name) {
			proofs = append(proofs, proof.Short())
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d%%\t%s\t%s\t%s\n", name, listOrAll(rules.Allow), listOrAll(rules.Domains),
			cmp.Or(rules.Weight, 1), cmp.Or(rules.MaxPercent, 100), shareRange(recalls[i]), shareRange(calibrations[i]), strings.Join(proofs, " "))
	}
	fmt.Fprintf(table, "\nOf %d recalls and %d calibrations an hour, a client is sure of the first number and gets at most the second.\n", s.RecallLimit, s.CalibrateLimit)
	return table.Flush()
}

func listOrAll[Word ~string](words []Word) string {
	var list []string
	for _, word := range words {
		list = append(list, string(word))
	}
	return cmp.Or(strings.Join(list, ","), "all")
}

func shareRange(share quota.ClientStatus) string {
	if share.Limit == 0 {
		return "none"
	}
	return fmt.Sprintf("%d to %d", share.Reserved, share.Limit)
}
