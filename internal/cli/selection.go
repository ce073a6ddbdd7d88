package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"coder-key-operator/api/v1alpha1"
)

func (s *session) addAllNamespacesFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "Look in every namespace")
}

// addFilterFlags lets a command that only looks take a NAME, or else cover a namespace, -A or -l.
func (s *session) addFilterFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "Take the key objects of every namespace")
	cmd.Flags().StringVarP(&s.selector, "selector", "l", "", "Take those with these labels, such as team=a")
	cmd.Args, cmd.ValidArgsFunction = cobra.MatchAll(optionalName, s.checkSelection), s.completeKey
}

// addSelectionFlags makes a command that acts take either a NAME, or --all, -A or -l.
func (s *session) addSelectionFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.all, "all", false, "Take every key object in the namespace")
	s.addFilterFlags(cmd)
	cmd.Args = cobra.MatchAll(cmd.Args, func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && !s.bulk() {
			return fmt.Errorf("%s takes one NAME, that of a %s, or --all, -A or -l", cmd.Name(), v1alpha1.KindKey)
		}
		return nil
	})
}

func (s *session) checkSelection(cmd *cobra.Command, args []string) error {
	_, err := labels.Parse(s.selector)
	switch {
	case err != nil:
		return fmt.Errorf("-l must be a label selector, such as team=a: %w", err)
	case cmd.Flags().Changed("selector") && strings.TrimSpace(s.selector) == "":
		// An unset shell variable must not select everything.
		return failf(exitUsage, "-l is empty: give it a label selector, such as team=a")
	case len(args) > 0 && s.allNamespaces:
		return failf(exitUsage, "a NAME needs its namespace: use -n in place of -A")
	case len(args) > 0 && s.bulk():
		return failf(exitUsage, "a NAME cannot go with --all or -l")
	case s.allNamespaces && *s.kubectl.Namespace != "" && cmd.Flags().Lookup("all") != nil:
		// kubectl lets -A win, which is too much for a command that acts.
		return failf(exitUsage, "-n cannot go with -A: for one namespace, use --all")
	}
	return nil
}

// bulk reports whether the command line selects objects by anything but a NAME.
func (s *session) bulk() bool { return s.all || s.allNamespaces || s.selector != "" }

// selectKeys returns the object with the name, or if that is empty all that the flags select, with one request.
func (s *session) selectKeys(ctx context.Context, name string) (listing[keyObject], error) {
	if name == "" {
		return s.listKeys(ctx, s.selector)
	}
	key, err := s.getKey(ctx, name)
	return listing[keyObject]{items: []*keyObject{key}}, err
}

// noneSelected says that the flags select nothing.
func (s *session) noneSelected() string {
	if s.selector != "" {
		return fmt.Sprintf("no %s %s has the labels %s", v1alpha1.KindKey, s.scope(), s.selector)
	}
	return fmt.Sprintf("there is no %s %s", v1alpha1.KindKey, s.scope())
}
