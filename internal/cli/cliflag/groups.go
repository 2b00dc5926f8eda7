package cliflag

import (
	"github.com/spf13/cobra"
)

// Wait holds the flags of the commands that wait for a cluster to become Ready.
type Wait struct {
	Timeout         Duration
	NoWait          bool
	Yes             bool // set by --yes, on commands whose change may destroy data
	Format          Format
	RequestedFields []string // the paths of the fields that the command sets
}

// AddTo adds --timeout, --no-wait and -o to cmd.
func (f *Wait) AddTo(cmd *cobra.Command) {
	f.Timeout.AddAsTimeout(cmd)
	cmd.Flags().BoolVar(&f.NoWait, "no-wait", false, "return once the change is saved")
	f.Format.AddTo(cmd)
}

// Remove holds the flags of the commands that delete something.
type Remove struct {
	Yes, Force bool
	Timeout    Duration
}
