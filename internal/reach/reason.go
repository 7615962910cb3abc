package reach

import "github.com/sequester/sequester/internal/actor"

// DeniedHeader has the reason in the door's answer to a request that it denies. No server's
// answer can have it.
const DeniedHeader = "Sequester-Denied"

// The reasons to deny a connection, besides those of package actor.
const (
	NotListed         actor.Reason = "not_listed"
	Unresolved        actor.Reason = "name_unresolved"
	AddressBarred     actor.Reason = "address_barred"
	ServerNameDiffers actor.Reason = "server_name_differs"
	OutsideService    actor.Reason = "outside_service"
	MethodRefused     actor.Reason = "method_refused"
	ParameterRefused  actor.Reason = "parameter_refused"
	SecretUnusable    actor.Reason = "secret_unusable"
)
