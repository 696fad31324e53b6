/**
 * Native and GPU memory with owners. Start with {@link tenure.Scope}.
 *
 * <p>Owners decide when an object is closed. Holds (retains and leases) decide when it is destroyed. Any thread may
 * use scopes, objects and leases at any time. Options are plain builders, read when they are passed. No argument may
 * be null. What the core refuses is a {@link tenure.TenureException}.
 */
package tenure;
