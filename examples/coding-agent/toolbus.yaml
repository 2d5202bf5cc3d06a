# The agent may read and test by itself. Edits and commits wait for a person.
policy:
  rules:
    - {id: tests, effect: allow, command: "go test ./..."}
    - {id: git-status, effect: allow, command: "git status *"}
