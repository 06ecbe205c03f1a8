package app

import (
	"context"
	"io"

	"sidesign/internal/service"
	"sidesign/internal/tools"
)

// ownServices returns what sidesign serves by itself, beside the services.
func (a *App) ownServices() service.List {
	return service.List{tools.NewServer(a, a.settings.Version).Service()}
}

// ServeTools serves the MCP tools to the client at the other end of in and out,
// until in or ctx ends.
func (a *App) ServeTools(ctx context.Context, in io.Reader, out io.Writer) error {
	return tools.NewServer(a, a.settings.Version).Serve(ctx, in, out)
}
