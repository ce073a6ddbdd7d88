package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// Version is set by the linker for a release. Other builds take theirs from the build information.
var Version string

type versionInfo struct {
	Version   string `json:"version"`
	GoVersion string `json:"goVersion"`
	Platform  string `json:"platform"`
}

// Release returns the version of this program.
func Release() string { return buildVersion().Version }

func buildVersion() versionInfo {
	var built string
	if info, ok := debug.ReadBuildInfo(); ok {
		built = info.Main.Version
	}
	return versionInfo{cmp.Or(Version, built, "(devel)"), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
}

func (s *session) versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Print this program's version",
		Args:              noArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			info := buildVersion()
			if s.format == "" {
				s.printf("coder-keys %s (%s, %s)", info.Version, info.GoVersion, info.Platform)
			}
			return s.data(info)
		},
	}
	s.addOutputFlag(cmd)
	return cmd
}
