## Config for "toolbus serve --config toolbus.yaml". The daemon reloads it when you save.
## "toolbus check" validates it, and "toolbus policy explain TOOL ARGUMENTS" shows how a call would be decided.
## To switch an example on, take "# " off the start of its lines.

policy:
  ## How long a prompt waits for a person.
  expires: 15m
  ## A deny rule beats an ask rule, which beats an allow rule. What no rule or grant allows is asked.
  ## Reading in the workspace is allowed already, but for secret files such as .env.
  rules:
    - {id: no-keys, effect: deny, path: "**/*.pem", reason: Private keys are off limits.}
    # - {id: git-status, effect: allow, command: "git status *"}
    # - {id: write-docs, effect: allow, path: "docs/**", level: write}
    # - {id: go-docs, effect: allow, domain: "*.go.dev", level: read}
    # - {id: refunds, effect: allow, tool: refund}
    # - {id: big-refunds, effect: ask, tool: refund, when: "args.amount > 50", approvers: [finance], expires: 48h}

## MCP servers to put behind approvals. A file that you already have works too, as a further --config.
# mcpServers:
#   memory:
#     command: npx
#     args: [-y, "@modelcontextprotocol/server-memory"]

## Sources in order of precedence, and overrides of what they declare.
# sources:
#   - id: billing
#     timeout: 60s
#     tools:
#       export_ledger: {deferred: true}

## Receivers of events over HTTP.
# webhooks:
#   - id: chat
#     url: https://chat.example.com/hooks/toolbus
#     secret: ${WEBHOOK_SECRET}
#     events: [permission.requested]
