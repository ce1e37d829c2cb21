"use strict";(self.rspackChunkipyrlm=self.rspackChunkipyrlm||[]).push([[0],{12(e,r,t){var a=t(13),o=t.n(a),n=t(14),p=(t.n(n))()(o());p.push([e.id,`.jp-Cell[data-ipyrlm] {
  --ipyrlm-accent: var(--jp-brand-color1);
  /* Where a cell's editor begins. */
  --ipyrlm-indent: calc(var(--jp-cell-collapser-width) + var(--jp-cell-prompt-width));
}

.jp-Cell:is([data-ipyrlm="error"], [data-ipyrlm="blocked"]) {
  --ipyrlm-accent: var(--jp-error-color1);
}

.jp-Cell:is([data-ipyrlm="waiting"], [data-ipyrlm="interrupted"], [data-ipyrlm="partial"]) {
  --ipyrlm-accent: var(--jp-warn-color1);
}

.jp-Cell:is([data-ipyrlm="not_run"], [data-ipyrlm="edited"]) {
  --ipyrlm-accent: var(--jp-border-color1);
}

.jp-Cell[data-ipyrlm="complete"] {
  --ipyrlm-accent: var(--jp-success-color1);
}

.jp-Cell[data-ipyrlm] :is(.jp-InputArea-editor, .jp-MarkdownOutput) {
  border-left: 3px solid var(--ipyrlm-accent);
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput {
  padding-left: 12px;
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput :is(table, pre) {
  margin: 0 0 0.75em;
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput p {
  margin-bottom: 0.5em;
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput small {
  color: var(--jp-ui-font-color2);
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput details {
  margin-bottom: 0.6em;
  padding-left: 16px;
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput summary {
  cursor: pointer;
  list-style-position: outside;
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput summary:focus-visible {
  outline: 2px solid var(--jp-brand-color1);
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput details p {
  margin: 0.3em 0 0.1em;
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput details pre {
  max-height: 260px;
  margin: 0;
  padding: 4px 8px;
  border-radius: 4px;
  background: var(--jp-cell-editor-background);
  overflow: auto;
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput details code {
  padding: 0;
  background: none;
  color: inherit;
  font-size: 12px;
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput details pre code {
  white-space: pre;
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput details b {
  color: var(--jp-warn-color0);
}

/* A model prints tables and log lines, which cannot be read once they are wrapped. */
.jp-Cell[data-ipyrlm] .jp-RenderedText:not([data-mime-type$="stderr"]) pre {
  white-space: pre;
  overflow-x: auto;
}

.ipyrlm-header,
.ipyrlm-notes {
  margin-left: var(--ipyrlm-indent);
  color: var(--jp-ui-font-color1);
  font-family: var(--jp-ui-font-family);
  font-size: var(--jp-ui-font-size1);
  overflow-wrap: anywhere;
}

.ipyrlm-header {
  display: flex;
  align-items: baseline;
  gap: 8px;
  padding: 4px 0 3px;
}

.ipyrlm-notes {
  padding-top: 4px;
  color: var(--jp-ui-font-color2);
  white-space: pre-wrap;
}

.ipyrlm-header button {
  flex: none;
  padding: 1px 2px;
  border: none;
  border-radius: var(--jp-border-radius);
  background: none;
  color: inherit;
  font: inherit;
  cursor: pointer;
}

.ipyrlm-header button:hover {
  background: var(--jp-layout-color2);
}

.ipyrlm-header button:focus-visible {
  outline: 2px solid var(--jp-brand-color1);
  outline-offset: -2px;
}

.ipyrlm-header .ipyrlm-fold {
  font-weight: 600;
}

.ipyrlm-fold::before {
  content: "";
  display: inline-block;
  width: 8px;
  height: 8px;
  margin-right: 6px;
  background: var(--jp-ui-font-color2);
  clip-path: polygon(0 20%, 100% 20%, 50% 90%);
}

.ipyrlm-fold[aria-expanded="false"]::before {
  rotate: -90deg;
}

.ipyrlm-header .ipyrlm-take-over {
  color: var(--jp-content-link-color);
}

.ipyrlm-badge {
  flex: none;
  padding: 0 7px;
  border: 1px solid var(--ipyrlm-accent);
  border-radius: 9px;
  font-size: calc(var(--jp-ui-font-size1) - 1px);
}

.ipyrlm-badge:empty,
.ipyrlm-notes:empty,
.ipyrlm-folded[data-ipyrlm] > .ipyrlm-notes,
.ipyrlm-folded > .ipyrlm-header:not(.lm-mod-hidden) ~ .jp-Cell-inputWrapper,
.ipyrlm-folded > .jp-Cell-outputWrapper:has(.jp-OutputPlaceholder) {
  display: none;
}

@media (prefers-reduced-motion: no-preference) {
  .jp-Cell:is([data-ipyrlm="writing"], [data-ipyrlm="running"]) .ipyrlm-badge {
    animation: ipyrlm-pulse 0.9s ease-in-out infinite alternate;
  }
}

@keyframes ipyrlm-pulse {
  to {
    opacity: 0.5;
  }
}

/* On a narrow screen Jupyter puts the prompt above the editor. */
@media (width <= 760px) {
  .jp-Cell[data-ipyrlm] {
    --ipyrlm-indent: var(--jp-cell-collapser-width);
  }
}
`,""]),t.d(r,{},{A:p})},14(e){e.exports=function(e){var r=[];return r.toString=function(){return this.map(function(r){var t="",a=void 0!==r[5];return r[4]&&(t+="@supports (".concat(r[4],") {")),r[2]&&(t+="@media ".concat(r[2]," {")),a&&(t+="@layer".concat(r[5].length>0?" ".concat(r[5]):""," {")),t+=e(r),a&&(t+="}"),r[2]&&(t+="}"),r[4]&&(t+="}"),t}).join("")},r.i=function(e,t,a,o,n){"string"==typeof e&&(e=[[null,e,void 0]]);var p={};if(a)for(var i=0;i<this.length;i++){var l=this[i][0];null!=l&&(p[l]=!0)}for(var d=0;d<e.length;d++){var c=[].concat(e[d]);a&&p[c[0]]||(void 0!==n&&(void 0===c[5]||(c[1]="@layer".concat(c[5].length>0?" ".concat(c[5]):""," {").concat(c[1],"}")),c[5]=n),t&&(c[2]&&(c[1]="@media ".concat(c[2]," {").concat(c[1],"}")),c[2]=t),o&&(c[4]?(c[1]="@supports (".concat(c[4],") {").concat(c[1],"}"),c[4]=o):c[4]="".concat(o)),r.push(c))}},r}},13(e){e.exports=function(e){return e[1]}},6(e){var r=[];function t(e){for(var t=-1,a=0;a<r.length;a++)if(r[a].identifier===e){t=a;break}return t}function a(e,a){for(var o={},n=[],p=0;p<e.length;p++){var i=e[p],l=a.base?i[0]+a.base:i[0],d=o[l]||0,c="".concat(l," ").concat(d);o[l]=d+1;var s=t(c),u={css:i[1],media:i[2],sourceMap:i[3],supports:i[4],layer:i[5]};if(-1!==s)r[s].references++,r[s].updater(u);else{var m=function(e,r){var t=r.domAPI(r);return t.update(e),function(r){r?(r.css!==e.css||r.media!==e.media||r.sourceMap!==e.sourceMap||r.supports!==e.supports||r.layer!==e.layer)&&t.update(e=r):t.remove()}}(u,a);a.byIndex=p,r.splice(p,0,{identifier:c,updater:m,references:1})}n.push(c)}return n}e.exports=function(e,o){var n=a(e=e||[],o=o||{});return function(e){e=e||[];for(var p=0;p<n.length;p++){var i=t(n[p]);r[i].references--}for(var l=a(e,o),d=0;d<n.length;d++){var c=t(n[d]);0===r[c].references&&(r[c].updater(),r.splice(c,1))}n=l}}},8(e){var r={};e.exports=function(e,t){var a=function(e){if(void 0===r[e]){var t=document.querySelector(e);if(window.HTMLIFrameElement&&t instanceof window.HTMLIFrameElement)try{t=t.contentDocument.head}catch(e){t=null}r[e]=t}return r[e]}(e);if(!a)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");a.appendChild(t)}},10(e){e.exports=function(e){var r=document.createElement("style");return e.setAttributes(r,e.attributes),e.insert(r,e.options),r}},9(e,r,t){e.exports=function(e){var r=t.nc;r&&e.setAttribute("nonce",r)}},7(e){e.exports=function(e){if("u"<typeof document)return{update:function(){},remove:function(){}};var r=e.insertStyleElement(e);return{update:function(t){var a,o,n;a="",t.supports&&(a+="@supports (".concat(t.supports,") {")),t.media&&(a+="@media ".concat(t.media," {")),(o=void 0!==t.layer)&&(a+="@layer".concat(t.layer.length>0?" ".concat(t.layer):""," {")),a+=t.css,o&&(a+="}"),t.media&&(a+="}"),t.supports&&(a+="}"),(n=t.sourceMap)&&"u">typeof btoa&&(a+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(n))))," */")),e.styleTagTransform(a,r,e.options)},remove:function(){var e;null===(e=r).parentNode||e.parentNode.removeChild(e)}}}},11(e){e.exports=function(e,r){if(r.styleSheet)r.styleSheet.cssText=e;else{for(;r.firstChild;)r.removeChild(r.firstChild);r.appendChild(document.createTextNode(e))}}},5(e,r,t){var a=t(6),o=t.n(a),n=t(7),p=t.n(n),i=t(8),l=t.n(i),d=t(9),c=t.n(d),s=t(10),u=t.n(s),m=t(11),y=t.n(m),f=t(12),v={};v.styleTagTransform=y(),v.setAttributes=c(),v.insert=l().bind(null,"head"),v.domAPI=p(),v.insertStyleElement=u(),o()(f.A,v),f.A&&f.A.locals&&f.A.locals}}]);