<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>app.pgtoll.pgtoll</id>
  <name>pgtoll</name>
  <summary>Measure what a change costs on your own server</summary>
  <metadata_license>CC0-1.0</metadata_license>
  <project_license>MIT</project_license>
  <description>
    <p>
      pgtoll benchmarks a PostgreSQL server with and without a change, such as the kernel's
      Meltdown and Spectre mitigations, and says how large the difference is and how sure that is.
    </p>
    <ul>
      <li>Shows a server's CPU features and mitigation state</li>
      <li>Switches, reboots, verifies, measures and puts the server back</li>
      <li>Draws throughput and latency live, over SSH</li>
      <li>Keeps every run, and exports charts and reports</li>
    </ul>
  </description>
  <launchable type="desktop-id">pgtoll.desktop</launchable>
  <provides>
    <binary>pgtoll</binary>
  </provides>
  <content_rating type="oars-1.1"/>
</component>
