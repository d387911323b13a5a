<!-- Some packages name repositories of their own. Each is replaced by an empty one, so that all comes from Central. -->
<settings>
  <mirrors>
    <mirror>
      <id>nothing</id>
      <mirrorOf>*,!central</mirrorOf>
      <url>file:///nonexistent</url>
    </mirror>
  </mirrors>
</settings>
