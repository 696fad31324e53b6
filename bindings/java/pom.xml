<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>tenure</groupId>
  <artifactId>tenure</artifactId>
  <version>0.1.0</version>
  <description>Native and GPU memory manager for ML inference</description>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <maven.compiler.release>17</maven.compiler.release>
    <!-- The tests need the real engines, and run with ./dev test. -->
    <maven.test.skip>true</maven.test.skip>
    <tenure.output>${project.basedir}/../../build/java</tenure.output>
    <!-- Has an installation in linux-x86_64, linux-aarch64 or both. The CMake target `jar` makes this one. -->
    <tenure.native>${project.basedir}/../../build/native</tenure.native>
  </properties>

  <dependencies>
    <dependency>
      <groupId>com.microsoft.onnxruntime</groupId>
      <artifactId>onnxruntime</artifactId>
      <version>1.24.2</version>
      <optional>true</optional>
    </dependency>
    <dependency>
      <groupId>ai.djl</groupId>
      <artifactId>api</artifactId>
      <version>0.36.0</version>
      <optional>true</optional>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter-api</artifactId>
      <version>5.11.4</version>
      <optional>true</optional>
    </dependency>
  </dependencies>

  <build>
    <directory>${tenure.output}</directory>
    <finalName>tenure</finalName>
    <resources>
      <resource>
        <directory>${tenure.native}</directory>
        <targetPath>tenure</targetPath>
        <includes>
          <include>linux-*/bin/tenure</include>
          <include>linux-*/lib/libtenure*.so*</include>
          <include>linux-*/lib/*.dll</include>
          <include>linux-*/lib/tenure/*</include>
          <include>linux-*/share/doc/tenure/third-party/*</include>
        </includes>
      </resource>
    </resources>
    <plugins>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.3.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.13.0</version>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.2.5</version>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <version>3.4.1</version>
        <configuration>
          <archive>
            <manifestEntries>
              <Automatic-Module-Name>tenure</Automatic-Module-Name>
              <Main-Class>tenure.Launcher</Main-Class>
              <Enable-Native-Access>ALL-UNNAMED</Enable-Native-Access>
            </manifestEntries>
          </archive>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
