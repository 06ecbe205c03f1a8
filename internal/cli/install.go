package cli

import "github.com/spf13/cobra"

// installCommands returns the commands below hook.
func (p *program) installCommands() []*cobra.Command { return nil }
