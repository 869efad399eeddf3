- id: loopctl-lint
  name: loopctl lint
  description: Find mistakes in loop specs, without running them.
  entry: loopctl lint
  language: python
  files: (^|/)\.?loops/[^/]+\.(ya?ml|json)$
  require_serial: true
