/** Gives DJL's managers to scopes, and finds managers that only grow. It needs ai.djl:api on the class path. */
package tenure.djl;
