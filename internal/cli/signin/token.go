package signin

import (
	"fmt"
	"time"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const TokenVariable = "WETDOCK_TOKEN"

const MaxTokenInput = 16 << 10

// PrintToken puts the token's end into the note.
func PrintToken(a *app.App, t userapi.TokenInfo, f cliflag.Format, note string) error {
	for _, warning := range t.Warnings {
		a.Report.Warn(warning)
	}
	if f.JSON() {
		return output.JSON(a.SecretStdout(), t)
	}
	_, err := fmt.Fprintln(a.SecretStdout(), output.Printable(t.Token))
	a.Report.Linef(note, t.Expires.Local().Format(time.DateTime+" MST"))
	return err
}
