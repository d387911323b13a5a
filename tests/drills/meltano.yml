# The project of the Meltano drills. Its plugins are installed already, and are found on the PATH.
send_anonymous_usage_stats: false
cli: {disable_version_check: true}
default_environment: drill
environments: [{name: drill}]
plugins:
  extractors:
    - name: tap-postgres
      namespace: tap_postgres
      executable: tap-postgres
      capabilities: [catalog, discover, state, structured-logging]
      settings: [{name: port, kind: integer}]
      config:
        host: 127.0.0.1
        port: ${SOURCE_PORT}
        user: postgres
        password: unused
        database: ${DRILL}
        filter_schemas: [public]
      select: [public-orders.*]
      metadata:
        public-orders: {replication-method: INCREMENTAL, replication-key: id}
  loaders:
    - name: target-postgres
      namespace: target_postgres
      executable: target-postgres
      capabilities: [structured-logging]
      settings: [{name: port, kind: integer}]
      config:
        host: 127.0.0.1
        port: ${DESTINATION_PORT}
        user: postgres
        password: unused
        database: ${DRILL}
        default_target_schema: public
        batch_size_rows: 20
        add_record_metadata: false
        activate_version: false
    - name: target-watched
      inherit_from: target-postgres
      executable: watched-target
  utilities:
    # A step after the load, where a real project would run dbt.
    - name: report
      namespace: report
      executable: psql
      commands:
        run: --no-psqlrc --command "TABLE report" postgresql://postgres@127.0.0.1:${DESTINATION_PORT}/${DRILL}
