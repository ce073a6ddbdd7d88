package coder

import "regexp"

// These are the commands of Coder's own CLI that the manual and our CLI give to people.

// OffSwitchWarning goes with OffSwitch wherever that is shown.
const OffSwitchWarning = "Connect with a new user, and never reactivate the old one: that revives all its tokens."

// OffSwitch returns the commands by which another Owner makes all of a user's tokens fail at once.
// Coder refuses to suspend an Owner, so the role goes first.
func OffSwitch(user string) []string {
	return []string{
		"coder users edit-roles " + shellWord(user) + " --roles auditor",
		"coder users suspend " + shellWord(user),
	}
}

// TokenCommand returns the command that makes a token for `coder-keys connect`. The operator mints its own at once,
// so this one need not outlive the hour.
func TokenCommand(user string) string {
	return "coder tokens create --user " + shellWord(user) + " --lifetime 1h"
}

var usernamePattern = regexp.MustCompile(`^[0-9A-Za-z]+(-[0-9A-Za-z]+)*$`)

// shellWord returns a placeholder for what cannot be a username, because people paste these commands into a shell.
func shellWord(user string) string {
	if !usernamePattern.MatchString(user) {
		return "USER"
	}
	return user
}
