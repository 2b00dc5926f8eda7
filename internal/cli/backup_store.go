package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// maxSmallFile bounds a file of keys or certificates.
const maxSmallFile = 256 << 10

const storeHelp = `STORE is a folder on the service's host, or s3://BUCKET/PREFIX. The credentials for S3 are read from
AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.`

// storeFlags describe an S3-compatible server.
type storeFlags struct{ endpoint, region, ca string }

func (f *storeFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.endpoint, "endpoint", "", "the `URL` of an S3-compatible server (default: Amazon's)")
	cmd.Flags().StringVar(&f.region, "region", "", "the bucket's `REGION` (default: ask the server)")
	cmd.Flags().StringVar(&f.ca, "ca", "", "a `FILE` with the certificates of the server's private CA")
}

func (a *App) storeAt(ctx context.Context, location string, f storeFlags) (s userapi.BackupStore, err error) {
	s = userapi.BackupStore{Location: location, Endpoint: f.endpoint, Region: f.region}
	if strings.HasPrefix(strings.ToLower(location), "s3://") {
		if os.Getenv("AWS_SESSION_TOKEN") != "" {
			return s, errors.New("AWS_SESSION_TOKEN is set, and backups would fail once those temporary credentials expire; unset it, and give an access key that lasts")
		}
		s.AccessKey, s.SecretKey = strings.TrimSpace(os.Getenv("AWS_ACCESS_KEY_ID")), strings.TrimSpace(os.Getenv("AWS_SECRET_ACCESS_KEY"))
	}
	if f.ca != "" {
		s.CA, err = a.readSmallFile(ctx, f.ca)
	}
	return s, err
}

// readSmallFile takes - for standard input.
func (a *App) readSmallFile(ctx context.Context, path string) (text string, err error) {
	if path == "-" {
		text, err = a.readAllStdin(ctx, maxSmallFile)
	} else if f, failure := os.Open(path); failure != nil {
		return "", failure
	} else {
		defer f.Close()
		var data []byte
		data, err = io.ReadAll(io.LimitReader(f, maxSmallFile+1))
		text = string(data)
	}
	if err == nil && (len(text) > maxSmallFile || text == "") {
		err = fmt.Errorf("%s is empty, or larger than %d KiB; is it the right file?", path, maxSmallFile>>10)
	}
	return text, err
}

func (a *App) backupStoreCommand() *cobra.Command {
	var flags storeFlags
	var f format
	cmd := &cobra.Command{
		Use:   "store [STORE|default]",
		Short: "Show or choose where backups are kept",
		Long: "Show or choose where new backups are kept. Earlier ones stay where they are. The default is a folder in the service's home.\n" +
			"A store is taken only after a trial file was written to it, read and deleted.\n\n" + storeHelp,
		Example: "  wetdock backup store /mnt/nas/wetdock\n  wetdock backup store s3://backups/wetdock --endpoint https://s3.example.com",
		RunE: func(cmd *cobra.Command, args []string) error {
			var change *userapi.BackupChange
			switch {
			case len(args) == 0 && flags != storeFlags{}:
				return usagef("STORE is missing; write it like s3://BUCKET/PREFIX")
			case len(args) > 0 && args[0] == "":
				return usagef("STORE is empty; for the folder in the home, write: default")
			case len(args) > 0:
				store, err := a.storeAt(cmd.Context(), args[0], flags)
				if err != nil {
					return err
				}
				if change = (&userapi.BackupChange{Store: &store}); strings.EqualFold(args[0], "default") {
					store.Location = ""
				}
			}
			c, err := a.connect()
			if err != nil {
				return err
			}
			settings, err := c.BackupSettings(cmd.Context(), change)
			if err != nil {
				return err
			} else if f.json() {
				return printJSON(a.Stdout, settings)
			}
			_, err = fmt.Fprintln(a.Stdout, printable("Backups go to "+strings.TrimSuffix(settings.Store.Location+" at "+settings.Store.Endpoint, " at ")))
			a.adviseOnBackups(cmd.Context(), c)
			return err
		},
	}
	flags.addTo(cmd)
	f.addTo(cmd)
	return cmd
}

func (a *App) backupKeyCommand() *cobra.Command {
	var add string
	cmd := &cobra.Command{
		Use:     "key",
		Short:   "Print the key of the backups, or add another service's",
		Long:    "Print the key that the backups are encrypted with. Keep it on another computer, apart from them:\nnothing can be restored without it, and whoever has both has every cluster's keys and Secrets.",
		Example: "  wetdock backup key > backup.key\n  wetdock backup key --add backup.key",
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.connect()
			if err != nil {
				return err
			}
			if !cmd.Flags().Changed("add") {
				text, err := c.BackupKeys(cmd.Context())
				if err == nil {
					_, err = io.WriteString(a.secretStdout(), text)
				}
				return err
			}
			text, err := a.readSmallFile(cmd.Context(), add)
			if err != nil {
				return err
			}
			settings, err := c.BackupSettings(cmd.Context(), &userapi.BackupChange{AddKeys: text})
			if err == nil {
				_, err = fmt.Fprintf(a.Stdout, "The service has the keys %s. The first encrypts.\n", oneLine(strings.Join(settings.Keys, ", ")))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&add, "add", "", "a `FILE` of keys with which to read backups too, or - for standard input")
	return cmd
}

func (a *App) backupImportCommand() *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use:   "import",
		Short: "Record the backups that only the store knows",
		Long:  "Record the backups that the store holds and the service does not know, such as those of a service that was lost.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.connect()
			if err != nil {
				return err
			}
			imported, err := c.ImportBackups(cmd.Context())
			if err != nil {
				return err
			}
			rows, failed := [][]string{{"PROJECT", "NAME", "RESULT"}}, 0
			for _, item := range imported.Items {
				if rows = append(rows, []string{item.Project, item.Name, "imported"}); item.Error != "" {
					rows[len(rows)-1][2] = item.Error
					failed++
				}
			}
			switch {
			case f.json():
				err = printJSON(a.Stdout, imported)
			case len(imported.Items) == 0:
				a.report.line("The store holds no backup that the service does not know.")
			default:
				err = printTable(a.Stdout, rows)
			}
			if err == nil && failed > 0 {
				err = fmt.Errorf("could not import %s", count(failed, "backup"))
			}
			return err
		},
	}
	f.addTo(cmd)
	return cmd
}

// purgedBackups says what a purge does to a service's backups, if it ever made one, in words that end a sentence.
func purgedBackups(h home.Home) string {
	if _, err := os.Stat(h.BackupKey()); err != nil {
		return ""
	}
	return fmt.Sprintf(", the backups in %s and the backups' key too (backups in any other store stay, and need a copy of that key)", h.Backups())
}
