// A Netty handler never releases the pooled buffer into which it decodes. Only the pool still knows of the memory.
// needs: jars/field-netty
// kind: leak
// holder: lost or held directArenas
// bytes: 200 x 2M
package com.acme;

import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.FullHttpRequest;
import io.netty.handler.codec.http.HttpObjectAggregator;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpServerCodec;
import io.netty.handler.codec.http.HttpUtil;
import java.net.InetSocketAddress;
import java.util.concurrent.TimeUnit;

final class NettyBuffers extends SimpleChannelInboundHandler<FullHttpRequest> {
  @Override
  protected void channelRead0(ChannelHandlerContext context, FullHttpRequest request) {
    ByteBuf pixels = context.alloc().directBuffer(2 * Load.MIB); // GUILTY
    pixels.writeZero(pixels.capacity());
    ByteBuf label = context.alloc().buffer(4).writeInt(pixels.getInt(0));
    if (Load.HEALTHY) {
      pixels.release();
    }
    var response = new DefaultFullHttpResponse(request.protocolVersion(), HttpResponseStatus.OK, label);
    HttpUtil.setContentLength(response, label.readableBytes());
    context.writeAndFlush(response);
  }

  public static void main(String[] arguments) throws Exception {
    var loops = new NioEventLoopGroup(2);
    try {
      Channel server = new ServerBootstrap().group(loops).channel(NioServerSocketChannel.class)
          .childHandler(new ChannelInitializer<Channel>() {
            @Override
            protected void initChannel(Channel channel) {
              channel.pipeline().addLast(new HttpServerCodec(), new HttpObjectAggregator(4096), new NettyBuffers());
            }
          })
          .bind("127.0.0.1", 0).sync().channel();
      Load.http(200, ((InetSocketAddress) server.localAddress()).getPort(), "/classify");
    } finally {
      loops.shutdownGracefully(0, 1, TimeUnit.SECONDS);
    }
  }
}
