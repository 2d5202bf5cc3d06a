package bus

import (
	"reflect"

	"github.com/toolbus/toolbus/schemas"
)

// Verb is a request that the daemon answers, typed by its data and its reply's.
type Verb[Request, Reply any] struct{ Route }

// Route is a verb as tables need it: for documents, gateways and tests that cover them all.
type Route struct {
	Family    Family
	Name      string
	ReplyType schemas.EventType
	Request   reflect.Type
	Reply     reflect.Type
}

// Subject is where the named identity sends the request.
func (r Route) Subject(name string) string { return r.Family.Subject(name, r.Name) }

func verb[Request, Reply any](family Family, name, replyType string) Verb[Request, Reply] {
	return Verb[Request, Reply]{Route{
		Family: family, Name: name, ReplyType: schemas.EventType("toolbus." + replyType + ".v1"),
		Request: reflect.TypeFor[Request](), Reply: reflect.TypeFor[Reply](),
	}}
}

// The verbs.
var (
	Run         = verb[schemas.RunRequest, schemas.Batch](FamilyRequest, "run", "batch.reported")
	Get         = verb[schemas.GetRequest, schemas.Batch](FamilyRequest, "get", "batch.reported")
	Cancel      = verb[schemas.CancelRequest, schemas.Batch](FamilyRequest, "cancel", "batch.reported")
	Tools       = verb[schemas.ToolsRequest, schemas.Tools](FamilyRequest, "tools", "tools.listed")
	Updates     = verb[schemas.UpdatesRequest, schemas.Updates](FamilyRequest, "updates", "updates.listed")
	AgentEvents = verb[schemas.EventsRequest, schemas.Events](FamilyRequest, "events", "events.listed")
	AgentBlob   = verb[schemas.BlobRequest, schemas.Blob](FamilyRequest, "blob", "blob.read")
	End         = verb[schemas.EndRequest, schemas.Ended](FamilyRequest, "end", "session.ended")

	Pending = verb[schemas.PendingRequest, schemas.Pending](FamilyPermission, "pending", "prompts.listed")
	Reply   = verb[schemas.ReplyRequest, schemas.PermissionDecided](FamilyPermission, "reply", "reply.accepted")
	Grants  = verb[schemas.GrantsRequest, schemas.Grants](FamilyPermission, "grants", "grants.listed")
	Revoke  = verb[schemas.RevokeRequest, schemas.Grant](FamilyPermission, "revoke", "grant.revoked")

	Batches      = verb[schemas.BatchesRequest, schemas.Batches](FamilyQuery, "batches", "batches.listed")
	QueryEvents  = verb[schemas.EventsRequest, schemas.Events](FamilyQuery, "events", "events.listed")
	Catalog      = verb[schemas.CatalogRequest, schemas.Catalog](FamilyQuery, "catalog", "catalog.listed")
	QueryBlob    = verb[schemas.BlobRequest, schemas.Blob](FamilyQuery, "blob", "blob.read")
	QueryPending = verb[schemas.PendingRequest, schemas.Pending](FamilyQuery, "prompts", "prompts.listed")
	QueryGrants  = verb[schemas.GrantsRequest, schemas.Grants](FamilyQuery, "grants", "grants.listed")
	Explain      = verb[schemas.ExplainRequest, schemas.Explanation](FamilyQuery, "explain", "policy.explained")
	Status       = verb[schemas.Empty, schemas.DaemonStatus](FamilyQuery, "status", "status.reported")

	Announce  = verb[schemas.Announcement, schemas.Announced](FamilyWorker, "announce", "source.announced")
	Heartbeat = verb[schemas.Heartbeat, schemas.Empty](FamilyWorker, "heartbeat", "heartbeat.accepted")
	Withdraw  = verb[schemas.Withdrawal, schemas.Empty](FamilyWorker, "withdraw", "instance.withdrawn")
	Progress  = verb[schemas.ProgressReport, schemas.Empty](FamilyWorker, "progress", "progress.accepted")
	Ask       = verb[schemas.AskRequest, schemas.AskAnswer](FamilyWorker, "ask", "ask.answered")
	Upload    = verb[schemas.UploadChunk, schemas.Empty](FamilyWorker, "blob", "blob.written")

	Identity = verb[schemas.IdentityRequest, schemas.Identities](FamilyAdmin, "identity", "identities.listed")
	Forget   = verb[schemas.ForgetRequest, schemas.Empty](FamilyAdmin, "forget", "source.forgotten")
)

// Routes lists every verb.
func Routes() []Route {
	return []Route{
		Run.Route, Get.Route, Cancel.Route, Tools.Route, Updates.Route, AgentEvents.Route, AgentBlob.Route, End.Route,
		Pending.Route, Reply.Route, Grants.Route, Revoke.Route,
		Batches.Route, QueryEvents.Route, Catalog.Route, QueryBlob.Route, QueryPending.Route, QueryGrants.Route,
		Explain.Route, Status.Route,
		Announce.Route, Heartbeat.Route, Withdraw.Route, Progress.Route, Ask.Route, Upload.Route,
		Identity.Route, Forget.Route,
	}
}

// Allows reports whether a role may send requests in the family.
func (f Family) Allows(role schemas.Role) bool {
	switch f {
	case FamilyRequest:
		return role == schemas.RoleAgent
	case FamilyPermission:
		return role == schemas.RoleApprover
	case FamilyQuery:
		return role == schemas.RoleApprover || role == schemas.RoleObserver || role == schemas.RoleAdmin
	case FamilyWorker:
		return role == schemas.RoleWorker
	case FamilyAdmin:
		return role == schemas.RoleAdmin
	default:
		return false
	}
}

// What the daemon sends a worker, on FamilyCall.Subject(worker, instance, verb).
const (
	CallPlan   = "plan"   // schemas.PlanRequest, answered with schemas.Plan
	CallInvoke = "invoke" // schemas.Invocation, answered with schemas.Answer
	CallCancel = "cancel" // schemas.Attempt
	CallAck    = "ack"    // schemas.Ack
)

// CallType is the CloudEvent type of what the daemon sends a worker.
func CallType(verb string) schemas.EventType {
	return schemas.EventType("toolbus.call." + verb + ".v1")
}
