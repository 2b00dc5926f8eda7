# docs/operating.md says how to get the files token and ca.crt.
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: wetdock
    scrape_interval: 15s
    scheme: https
    authorization: {credentials_file: token}
    tls_config: {ca_file: ca.crt, server_name: service.wetdock.internal}
    static_configs:
      - targets: ["127.0.0.1:7443"]
