package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"sidesign/config"
	"sidesign/internal/achromat"
	"sidesign/internal/achromat/quota"
	"sidesign/internal/app"
	"sidesign/internal/fleet/clients"
)

func (p *program) clientCommand() *cobra.Command {
	const options = "The options are weight, max, allow and domains. The name '*' has the defaults."
	return group("client", "Edit or check SIDESIGN_CLIENTS_FILE", &cobra.Command{
		Use: "add NAME [token|oidc:SUBJECT|tls:NAME] [OPTION=VALUE...]", Short: "Add a client, or another credential for it",
		Long: "Add a client, or another credential for it. A token is printed once.\n" + options, Args: needsArgs(1, -1),
		RunE: p.with(config.AddClient, func(ctx context.Context, s app.Settings, args []string) error {
			return addClient(ctx, s.ClientsFile, args[0], args[1:])
		}),
	}, &cobra.Command{
		Use: "remove NAME [sha256:START|oidc:SUBJECT|tls:NAME]", Short: "Remove a client, or one of its credentials",
		Args: needsArgs(1, 2), RunE: p.with(config.EditClients, removeClient),
	}, &cobra.Command{
		Use: "set NAME OPTION=VALUE...", Short: "Set a client's options", Long: options, Args: needsArgs(2, -1),
		RunE: p.with(config.EditClients, func(ctx context.Context, s app.Settings, args []string) error {
			return clients.Set(ctx, s.ClientsFile, args[0], args[1:]...)
		}),
	}, &cobra.Command{
		Use: "list", Short: "Print the clients' names", Args: noArgs, RunE: p.with(config.EditClients, listClients),
	}, &cobra.Command{
		Use: "check", Short: "Print each client's rules and shares", Args: noArgs, RunE: p.with(config.EditClients, checkClients),
	})
}

func removeClient(ctx context.Context, s app.Settings, args []string) error {
	switch {
	case len(args) == 1:
		return clients.Remove(ctx, s.ClientsFile, args[0])
	case strings.Contains(args[1], ":"):
		return clients.RemoveProof(ctx, s.ClientsFile, args[0], args[1])
	}
	return usagef("client remove: after the name comes sha256:START, oidc:SUBJECT or tls:NAME")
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

func listClients(_ context.Context, s app.Settings, _ []string) error {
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
func checkClients(_ context.Context, s app.Settings, _ []string) error {
	file, err := clients.Read(s.ClientsFile)
	if err != nil {
		return err
	}
	for _, warning := range file.Warnings(s.OIDCIssuer != "", s.TLSClientCAFile != "") {
		fmt.Fprintln(os.Stderr, "sidesign: warning:", warning)
	}
	recalls, calibrations := quota.Shares(file, achromat.Recall, s.RecallLimit),
		quota.Shares(file, achromat.Calibrate, s.CalibrateLimit)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CLIENT\tALLOW\tDOMAINS\tWEIGHT\tMAX\tRECALLS\tCALIBRATIONS\tKNOWN BY")
	for i, name := range file.Names() {
		rules := file.Rules(name)
		var proofs []string
		for _, proof := range file.Proofs(name) {
			proofs = append(proofs, proof.Short())
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d%%\t%s\t%s\t%s\n", name, listOrAll(rules.Allow), listOrAll(rules.Domains),
			cmp.Or(rules.Weight, 1), cmp.Or(rules.MaxPercent, 100), shareRange(recalls[i]), shareRange(calibrations[i]),
			strings.Join(proofs, " "))
	}
	fmt.Fprintf(table, "\nOf %d recalls and %d calibrations an hour, a client is sure of the first number and gets at most "+
		"the second.\n", s.RecallLimit, s.CalibrateLimit)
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
