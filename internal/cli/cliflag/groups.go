package cliflag

import (
	"github.com/spf13/cobra"
)

// Wait are the flags of the commands that bring a cluster to Ready.
type Wait struct {
	Timeout Duration
	NoWait  bool
	Yes     bool // where the change may destroy data
	Format  Format
	Asked   []string // the paths of the fields that the command sets
}

func (f *Wait) AddTo(cmd *cobra.Command) {
	f.Timeout.AddAsTimeout(cmd)
	cmd.Flags().BoolVar(&f.NoWait, "no-wait", false, "return once the change is recorded")
	f.Format.AddTo(cmd)
}

type Remove struct {
	Yes, Force bool
	Timeout    Duration
}
