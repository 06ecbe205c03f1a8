package cli

import "context"

func (c *command) audit(context.Context) error { return usagef("audit is not supported yet") }
