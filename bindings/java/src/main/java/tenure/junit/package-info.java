/** For JUnit 5, which is optional. */
package tenure.junit;
