//! Maven and Gradle. Neither has a command that adds a dependency, so the manifest is edited.

use super::{Row, Source};

const SOURCE: Source = Source {
    path: "src/main/java/Shop.java",
    plain: "class Shop {\n    static String greeting() { return \"hello\"; }\n}\n",
    with_package: "class Shop {\n    static String greeting() { return {package}.Words.word(); }\n}\n",
};

const TEST: (&str, &str) = (
    "src/test/java/ShopTest.java",
    r#"public class ShopTest {
    @org.junit.Test
    public void greets() {
        org.junit.Assert.assertTrue(Shop.greeting(), Shop.greeting().startsWith("hello"));
    }
}
"#,
);

const POM: &str = "<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>test.example</groupId>
  <artifactId>shop</artifactId>
  <version>1.0.0</version>
  <properties>
    <maven.compiler.source>17</maven.compiler.source>
    <maven.compiler.target>17</maven.compiler.target>
  </properties>
  <dependencies>
    <dependency><groupId>test.example</groupId><artifactId>spare</artifactId><version>1.0.0</version></dependency>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version><scope>test</scope></dependency>
  </dependencies>
</project>
";

pub const MAVEN: Row = Row {
    source: SOURCE,
    files: &[("pom.xml", POM), TEST, (".gitignore", "target/\n")],
    bin: None,
    venv: None,
    first_install: "mvn --batch-mode compile",
    // The gate fetches whatever it needs.
    install: "true",
    gate: "mvn --batch-mode test",
    add: "sed -i '/spare/{p;s/spare/{package}/}' pom.xml",
    remove: "sed -i /spare/d pom.xml",
    manifests: &["pom.xml"],
    shutdown: None,
};

const BUILD_SCRIPT: &str = r#"plugins { id "java" }

repositories {
    maven {
        url = "{registry}/maven"
        allowInsecureProtocol = true
    }
}

dependencies {
    implementation "test.example:spare:1.0.0"
    testImplementation "junit:junit:4.13.2"
}

test { testLogging.exceptionFormat = "full" }
"#;

/// The user's own daemon stays up throughout, as it would on their machine.
pub const GRADLE: Row = Row {
    files: &[
        ("build.gradle", BUILD_SCRIPT),
        ("settings.gradle", "rootProject.name = \"shop\"\n"),
        TEST,
        (".gitignore", ".gradle/\nbuild/\n"),
    ],
    first_install: "gradle classes",
    gate: "gradle test",
    add: "sed -i '/spare/{p;s/spare/{package}/}' build.gradle",
    remove: "sed -i /spare/d build.gradle",
    manifests: &["build.gradle"],
    shutdown: Some("gradle --stop"),
    ..MAVEN
};
