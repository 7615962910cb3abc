package main

import "github.com/spf13/cobra"

const placeHelp = `PLACE is REGISTRY/REPOSITORY[:TAG], a file that ends in .tar, or an OCI layout's
folder. It is in a registry only if it starts with a host name. The default tag
is the digest.`

// placed is where an artifact or an image was stored, named by its own digest.
type placed struct {
	Place string `json:"place"`
}

func printPlace(p *placed) error { return printLine(p.Place) }

func addHelpersFlag(cmd *cobra.Command, allow *bool) {
	cmd.Flags().BoolVar(allow, "credential-helpers", false, "run the credential helper that Docker's config names for the registry")
}
