# Makes an overlay's `images` reach CAUSEY_WORKER_IMAGE too.
images:
  - kind: Deployment
    path: spec/template/spec/containers[]/env[]/value
