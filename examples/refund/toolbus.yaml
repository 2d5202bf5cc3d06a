policy:
  rules:
    - {id: refunds, effect: allow, tool: refund, when: "args.cents > 0"}
    - id: big-refunds
      effect: ask
      tool: refund
      when: "args.cents > 5000"
      reason: the refund is over 50.00
      approvers: [finance]
      expires: 48h
    - id: huge-refunds
      effect: deny
      tool: refund
      when: "args.cents > 100000"
      reason: refunds over 1000.00 are made by bank transfer
