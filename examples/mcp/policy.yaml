policy:
  rules:
    - {id: reading, effect: allow, tool: "files__{read,list,search}_*"}
    - {id: no-moves, effect: deny, tool: files__move_file}
