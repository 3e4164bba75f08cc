version: "2"
run:
  tests: true
  allow-parallel-runners: true
linters:
  default: standard
  enable: [errorlint, misspell, nolintlint, unconvert, usetesting]
  settings:
    usetesting:
      os-mkdir-temp: false # a Unix socket needs a shorter path than t.TempDir gives
      context-background: false # t.Context is already cancelled in a cleanup
  exclusions:
    presets: [std-error-handling]
